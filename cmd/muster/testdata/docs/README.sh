# The README's commands set their own scene.
