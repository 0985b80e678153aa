"""What the HTML report shows, worked out for the templates in ../assets."""
