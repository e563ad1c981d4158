"""Multi-sensor gait recognition, native to Hugging Face."""
