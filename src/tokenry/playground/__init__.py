"""The playground: a local page that shows tokenizers side by side.

`server` listens, `app` has the routes and refuses what does not come from the page, and `views`
works out each answer. The page is in static/, as plain modules that start at main.js. It loads
nothing from elsewhere, so no text leaves the machine.
"""
