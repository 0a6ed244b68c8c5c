# Merges personas that are already fine-tuned, with no distillation or training. To merge your own:
#
#   arena recipes copy merge-only my-merge.yaml    # then set the personas' model paths
#   arena build my-merge.yaml
#
# A persona sets `adapter:` (a PEFT directory or Hub repo) or `model:` (a safetensors directory or
# Hub repo). All must be fine-tuned from `base`. A ./ or ../ path is relative to this file.
description: Three merges of the shipped personas, with no training
base: smollm2-1.7b

personas:
  - id: humanities
    adapter: ../models/hmd/humanities
    name: Humanities professor
    role: a humanities professor
    prompt: You are a humanities professor, versed in history, philosophy and the arts.
  - id: mathematician
    adapter: ../models/hmd/mathematician
    role: a mathematician
    prompt: You are a mathematician, who reasons by logic, definitions and calculation.
  - id: doctor
    adapter: ../models/hmd/doctor
    role: a doctor
    prompt: You are a doctor, versed in medicine, biology and psychology.

merges:
  mostly-doctor:
    method: linear
    weights: {humanities: 1, mathematician: 1, doctor: 4}   # normalized to sum to 1
  slerp:
    method: slerp
  ties:
    method: ties
    density: 0.5            # the fraction of each persona's weight delta that is kept
  # custom:
  #   config: ./merge.yaml  # a mergekit file, whose models may be persona ids or `base`
