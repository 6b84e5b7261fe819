# RUN: %python %s
"""A kernel's calls nest 32 deep, even if it has called the inner ones directly first."""

from harness import tirc

for depth, status in [(32, 0), (33, 1)]:
    chain = "".join(f"func @f{i}() {{ @f{i - 1}(); }}\n" for i in range(1, depth))
    for first in (0, depth - 1):
        calls = "".join(f"@f{i}();" for i in range(first, depth))
        source = f"func @f0() {{ barrier; }} {chain} kernel @k() {{ {calls} }}"
        said = tirc("--passes=", source=source, status=status)
        assert said.count("calls nest at most 32 deep") == status, said
