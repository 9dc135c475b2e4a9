"""Models behind a chat API, called directly or through LiteLLM."""
