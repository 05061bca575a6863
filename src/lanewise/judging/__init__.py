"""Problems, the candidates that solve them, and the check of an answer."""
