! A toy particle code, for causes.py. Its one timer is around the time loop.
module kinds
  implicit none
  integer, parameter :: n = 20000, mesh = 512
  integer, parameter :: max_iterations = 3
end module

module particles
  use kinds
  implicit none
  type :: bath
    real(8) :: temperature = 2
  contains
    procedure :: rescale
  end type
contains
  real(8) function rescale(self, x)
    class(bath), intent(in) :: self
    real(8), intent(in) :: x(3, n)
    rescale = sum(x * self%temperature)
  end function

  pure real(8) function potential(r)
    real(8), intent(in) :: r
    potential = (1 / (r + 1))**6 - 0.1d0
  end function

  real(8) function pairs(x)
    real(8), intent(in) :: x(3, n)
    integer :: i, j
    pairs = 0
    do i = 5, n
      do j = i - 4, i - 1
        pairs = pairs + potential(sqrt(sum((x(:, i) - x(:, j))**2)))
      end do
    end do
  end function

  subroutine spread_charge(grid)
    real(8), intent(inout) :: grid(mesh, mesh)
    integer :: i, j
    do j = 1, mesh
      do i = 1, mesh
        grid(i, j) = grid(i, j) + 1d-9
      end do
    end do
  end subroutine

  real(8) function constrain(x)
    real(8), intent(in) :: x(3, n)
    integer :: iteration, i
    constrain = 1
    do iteration = 1, max_iterations
      do i = 1, n
        constrain = (constrain + x(2, i)) / (1 + constrain)
      end do
    end do
  end function

  integer function migrate(x)
    real(8), intent(in) :: x(3, n)
    real(8), allocatable :: leaving(:)
    integer :: i
    leaving = pack(x(3, :), x(3, :) < 0.1d0)
    migrate = size(leaving)
  end function

  real(8) function energy(x)
    real(8), intent(in) :: x(3, n)
    real(8) :: total
    integer :: i
    total = 0
    do i = 1, n
      total = total + x(1, i) * x(1, i) + x(2, i) * x(3, i)
    end do
    energy = total
  end function

  real(8) function virial(x)
    real(8), intent(in) :: x(3, n)
    real(8) :: total
    integer :: i
    total = 0
    !$omp parallel do reduction(+:total)
    do i = 0, 3 * n - 1
      total = total + x(1, mod(i, n) + 1)
    end do
    virial = total
  end function

  recursive real(8) function multipole(x, first, last, leaf) result(moment)
    real(8), intent(in) :: x(3, n)
    integer, intent(in) :: first, last, leaf
    if (last - first < leaf) then
      moment = exp(-x(1, first)) * cos(x(2, last))
    else
      moment = multipole(x, first, (first + last) / 2, leaf) + multipole(x, (first + last) / 2 + 1, last, leaf)
    end if
  end function

  real(8) function far_field(x)
    real(8), intent(in) :: x(3, n)
    far_field = multipole(x, 1, n, 16)
  end function

  integer function find_species(names)
    character(32), intent(in) :: names(8000)
    integer :: i
    find_species = 0
    do i = 1, 8000
      if (names(i)(1:1) == 'x') find_species = i
    end do
  end function
end module

subroutine langevin(kick)
  use kinds
  real(8), intent(out) :: kick(n)
  call random_number(kick(:n / 8))
end subroutine

program model
  use particles
  implicit none
  real(8) :: x(3, n), grid(mesh, mesh), kick(n), total
  character(32) :: names(8000) = ' argon'
  type(bath) :: heat
  integer(8) :: start, finish, ticks
  character(4096) :: file
  integer :: i, step
  save
  x = reshape([(mod(i * 7919, 997) / 997d0, i = 1, 3 * n)], [3, n])
  grid = 1
  total = 0
  call system_clock(start, ticks)
  do step = 1, 80
    call spread_charge(grid)
    call langevin(kick)
    x(1, step) = kick(1)
    total = total + pairs(x) + constrain(x) + migrate(x) + energy(x) + virial(x)
    total = total + heat%rescale(x) + far_field(x) + find_species(names) + grid(step, step)
  end do
  call system_clock(finish)
  call get_environment_variable('PERFWATCH_OUTPUT', file)
  open (10, file=trim(file))
  write (10, '(a, i0, a)') '{"time_loop": {"latency": {"value": ', (finish - start) * 1000000 / ticks, '}}}'
  if (total <= 0) stop 1
end program
