"""Finding, downloading and converting the weight files of models and adapters."""
