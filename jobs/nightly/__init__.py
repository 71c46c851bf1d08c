"""The nightly job: find new models, evaluate what is missing, check for drift, and publish."""
