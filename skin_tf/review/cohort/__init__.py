"""Finding every case: the likeliest first, and a bound on what is missed."""
