"""Getting a reply to every request, once, within a budget. A plain library: no Ray, no terminal."""
