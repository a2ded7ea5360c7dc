"""The manual's generated tables, and the tests that keep its pages true."""
