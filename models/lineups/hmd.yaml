# The default: three personas fine-tuned by recipes/hmd.yaml. See ../hmd/README.md.
model: smollm2-1.7b
personas:
  - id: humanities
    adapter: ../hmd/humanities
    name: Humanities professor
    role: a humanities professor
    prompt: You are a humanities professor, versed in history, philosophy and the arts.
  - id: mathematician
    adapter: ../hmd/mathematician
    role: a mathematician
    prompt: You are a mathematician, who reasons by logic, definitions and calculation.
  - id: doctor
    adapter: ../hmd/doctor
    role: a doctor
    prompt: You are a doctor, versed in medicine, biology and psychology.
merged: # the linear merge of their weights
  mix:
    humanities: 0.3333333333333333
    mathematician: 0.3333333333333333
    doctor: 0.3333333333333333
