"""The pages about a recommender and its users."""
