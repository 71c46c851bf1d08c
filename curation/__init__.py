"""News to dilemmas to votes."""
