# The programs that the tests need and pip cannot install. `make test` builds this.
name: patency
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.12,<3.14
  - pip
  - fenics-dolfinx=0.11
  - python-gmsh>=4.13,<5
  - openmpi>=5,<6
  - postgresql>=15,<19
  - redis-server>=7,<9
  - openssl>=3,<4
  - curl>=8,<9
  - jq>=1.6,<2
  - docker-compose>=2.24,<6
