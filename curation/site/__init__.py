"""The site where people proofread dilemmas and vote on them."""
