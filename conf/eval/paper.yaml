# The paper's protocol.
episodes: 100
seconds: 10
