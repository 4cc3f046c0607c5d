"""Submit jobs, report on them and delete them."""
