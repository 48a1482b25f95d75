"""`inkgate pad`: a page to sign on, and the reference for web tills."""
