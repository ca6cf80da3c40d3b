"""The parts of the default model: views, experts, their mixture, and refinement."""
