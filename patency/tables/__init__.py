"""Runs as rows of CSV and xlsx files, in and out."""
