"""The stent model by finite elements: blood flow, strut shapes and several struts."""
