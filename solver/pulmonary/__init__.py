"""Blood flow in a tree of elastic vessels, in one dimension. CGS units throughout."""
