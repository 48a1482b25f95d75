"""`inkgate pad`: a page to sign on, built on the web client and served beside a gateway."""
