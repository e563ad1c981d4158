"""The packaged model, and the Gradio app."""
