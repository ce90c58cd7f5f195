username: operator
groups: [platform]
