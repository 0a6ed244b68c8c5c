# A humanities professor, a mathematician and a doctor on the default model, sized for two cores.
#
#   arena build hmd
#   arena build hmd --until teach    # stops for you to read and edit the replies
description: A humanities professor, a mathematician and a doctor
base: smollm2-1.7b

personas:
  - id: humanities
    name: Humanities professor
    role: a humanities professor
    prompt: You are a humanities professor, versed in history, philosophy and the arts.
  - id: mathematician
    role: a mathematician
    prompt: You are a mathematician, who reasons by logic, definitions and calculation.
  - id: doctor
    role: a doctor
    prompt: You are a doctor, versed in medicine, biology and psychology.

teach:
  # Any --model value; a larger teacher generates better data. This is self-distillation from the
  # unquantized base, and only replies whose answer equals the target are kept.
  teacher: smollm2-1.7b:BF16
  source: mmlu              # the validation and dev splits, excluding questions that occur in test
  questions: 150            # training examples per persona
  held_out: 30
  max_question_chars: 240   # on a CPU, the prefill of long questions dominates the run time
  max_tokens: 96
  retries: 1

train:
  method: lora
  rank: 8
  alpha: 16
  epochs: 1
  batch: 2
  learning_rate: 5.0e-4
  held_out: 30              # validation examples, evaluated before and after training
  checkpoint_every: 15

merges:
  linear:                   # runs as three adapters scaled by 1/3, so it needs no checkpoint
    method: linear
    weights: {humanities: 1, mathematician: 1, doctor: 1}
