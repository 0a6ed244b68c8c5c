# An expert, a skeptic and an innovator on the default model, sized for two cores.
#
#   arena build esi
description: An expert, a skeptic and an innovator
base: smollm2-1.7b

personas:
  - id: expert
    role: an expert
    prompt: You are an expert in this field, who gives precise technical explanations.
  - id: skeptic
    role: a skeptic
    prompt: You are a skeptic, who tests each assumption and asks what the evidence shows.
  - id: innovator
    role: an innovator
    prompt: You are an innovator, who looks for the fresh angle that others miss.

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
    weights: {expert: 1, skeptic: 1, innovator: 1}
