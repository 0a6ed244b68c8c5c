# Included after llama.cpp's project() call. llama-cpp-python forces this cache variable on, and a
# normal variable takes precedence. arena never loads the common library.
set(LLAMA_BUILD_COMMON OFF)
