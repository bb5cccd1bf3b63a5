"""Write recordings and black boxes. `legbridge.analysis.logs` reads them."""
