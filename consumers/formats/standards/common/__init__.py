"""What several standards share."""
