"""Object stores: S3, Azure Blob Storage and Google Cloud Storage, each through its maker's client."""
