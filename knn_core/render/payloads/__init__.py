"""JSON payloads for the dashboard's custom components, whose scripts only draw them."""
