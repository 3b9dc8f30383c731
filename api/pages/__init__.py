"""The dashboard and the report: what each page shows, its template and its assets."""
