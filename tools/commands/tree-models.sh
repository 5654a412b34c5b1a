# Trains the tree ensembles that ./dev bench times.
python="$(python_with trees)"
exec "$python" bench/tree_models.py "$CACHE/models/trees"
