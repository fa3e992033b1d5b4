"""The rules of DAWN and the formats that its parties share."""
