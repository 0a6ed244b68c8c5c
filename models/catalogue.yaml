# The models that --model knows by name. Any other Hub repo or local folder works by its own name.
#   size      bytes to download; rounded where the model is untested
#   tested    whether arena has been run on the real weights
#   style     brief gives a small model an opener and a closing cue; free leaves it room to reason
models:
  - name: smollm2-135m
    repo: HuggingFaceTB/SmolLM2-135M-Instruct
    revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
    size: 271_170_000
    licence: Apache-2.0
    style: brief
    tested: true
  - name: smollm2-360m
    repo: HuggingFaceTB/SmolLM2-360M-Instruct
    revision: a10cc1512eabd3dde888204e902eca88bddb4951
    size: 725_790_000
    licence: Apache-2.0
    style: brief
    tested: true
  - name: smollm2-1.7b
    repo: HuggingFaceTB/SmolLM2-1.7B-Instruct
    revision: 31b70e2e869a7173562077fd711b654946d38674
    size: 3_424_890_000
    licence: Apache-2.0
    style: brief
    tested: true
  - name: smollm3-3b
    repo: HuggingFaceTB/SmolLM3-3B
    revision: fcdab600285a1a9288ed2b08a38e2499bb9cca79
    quant: Q5_K_M
    size: 6_167_530_000
    licence: Apache-2.0
    style: brief
    tested: true
  - name: granite-3.3-2b
    repo: ibm-granite/granite-3.3-2b-instruct
    revision: 707f574c62054322f6b5b04b6d075f0a8f05e0f0
    size: 5_070_640_000
    licence: Apache-2.0
    style: brief
    tested: true

  - {name: qwen2.5-0.5b, repo: Qwen/Qwen2.5-0.5B-Instruct, size: 1_000_000_000, licence: Apache-2.0, style: brief}
  - {name: qwen2.5-1.5b, repo: Qwen/Qwen2.5-1.5B-Instruct, size: 3_100_000_000, licence: Apache-2.0, style: brief}
  - {name: qwen2.5-7b, repo: Qwen/Qwen2.5-7B-Instruct, size: 15_200_000_000, licence: Apache-2.0, quant: Q4_K_M}
  - {name: qwen3-0.6b, repo: Qwen/Qwen3-0.6B, size: 1_500_000_000, licence: Apache-2.0, style: brief}
  - {name: qwen3-1.7b, repo: Qwen/Qwen3-1.7B, size: 4_100_000_000, licence: Apache-2.0}
  - {name: qwen3-4b, repo: Qwen/Qwen3-4B, size: 8_100_000_000, licence: Apache-2.0}
  - {name: qwen3-8b, repo: Qwen/Qwen3-8B, size: 16_400_000_000, licence: Apache-2.0, quant: Q4_K_M}

  # The paper's model. The repo is gated: accept its licence on the Hub, then run `hf auth login`.
  - {name: llama3-8b, repo: meta-llama/Meta-Llama-3-8B-Instruct, size: 16_100_000_000, licence: Llama 3 Community, quant: Q4_K_M}
