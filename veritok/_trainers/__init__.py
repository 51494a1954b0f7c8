"""Hugging Face's Accelerate and `Trainer`, reading a dataset and sealing what they save. Only this imports them."""
