"""Drug release from a stent's coating into the arterial wall."""
