"""From boxes in frames to sightings and effort. docs/counting.md gives the method.

Points on a plane are complex numbers, so that turning is multiplying. There are two planes:

- the world: east + i north, in metres;
- a camera's ground: right + i up as in its picture, from the point below it, in camera heights.
"""
