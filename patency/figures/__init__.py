"""Figures as data for Plotly, drawn by the dashboard and the report alike."""
