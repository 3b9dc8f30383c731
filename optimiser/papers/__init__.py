"""The methods of Paun et al. (ICSTA 2022) and of Paun's 2024 talk: a criterion × a handling."""
