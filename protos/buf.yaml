version: v2
lint:
  use: [STANDARD, COMMENTS]
  # Calls return the thing they act on, and both rankers take one request.
  except: [RPC_REQUEST_RESPONSE_UNIQUE, RPC_RESPONSE_STANDARD_NAME]
