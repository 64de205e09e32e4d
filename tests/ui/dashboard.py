"""AppTest runs a script, and app.py only defines the function that draws the dashboard."""

from app import main

main()
