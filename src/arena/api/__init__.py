"""The public functions, which `arena` exports and the command line and the app call."""
