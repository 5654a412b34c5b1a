"""Times thunkrt beside the engines that a user would otherwise pick."""
