"""What every service runs on: settings, storage, jobs, encoders and the gRPC host."""
