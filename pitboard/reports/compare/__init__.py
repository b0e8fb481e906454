"""Two periods or projects side by side: `sides` measures each, `verdict` judges and `page` draws."""
