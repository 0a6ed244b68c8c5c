"""OpenAI-compatible servers: vLLM, SGLang, llama-server, Ollama and hosted APIs."""
