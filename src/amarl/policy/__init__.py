"""What is saved and deployed: the aggregator, the shield, the tables, and the functions that step them."""
