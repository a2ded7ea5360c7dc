"""IAM for both labs: what a policy allows, what a call asks for, and which role a pod gets."""
