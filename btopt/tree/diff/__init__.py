"""The structural difference between two trees."""
