# Runs every build step on the smallest model, to verify an installation. It needs no data set.
# The resulting personas are too small and undertrained to be useful.
#
#   arena build smoke
description: Every step on the smallest model, to check an install
base: smollm2-135m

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
  source: sample        # the bundled sample questions
  questions: 8
  held_out: 2
  max_tokens: 40
  retries: 0
  keep_all: true        # a teacher this small rarely answers correctly

train:
  top_layers: 10
  epochs: 2
  batch: 2
  learning_rate: 1.0e-3
  checkpoint_every: 2

merges:
  linear: {method: linear}
  ties: {method: ties}  # unlike the linear merge, this runs mergekit
