"""A run as OpenTelemetry traces: build the spans, and write or send them."""
