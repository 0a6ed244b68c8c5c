model: smollm2-135m
personas:
  - {id: doctor, prompt: You are a doctor., role: a doctor, adapter: ./doctor-lora}
  - {id: lawyer, name: Counsel, prompt: You are a lawyer., model: ./lawyer.gguf}
merged: {mix: {doctor: 0.5}}
