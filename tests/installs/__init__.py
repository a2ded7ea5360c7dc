"""The package as users install it. scripts/check_install.sh runs this."""
