<!-- A cup is a solid cylinder to all but the bead, which has collision bit 4 and meets its walls and base.
     Those reach below the cup, so that a falling bead cannot pass through them within a step. -->
<mujoco model="pour">
  <include file="table.xml"/>
  <option timestep="0.008333333333333333"/>
  <default>
    <default class="cup">
      <geom type="cylinder" size="0.035 0.05" mass="0.1" condim="4"/>
    </default>
    <default class="lining">
      <geom type="box" size="0.003 0.014 0.06" pos="0.033 0 -0.01" mass="0" contype="0" conaffinity="4" group="3"
            solref="0.017 1" solimp="0.99 0.995 0.001"/>
    </default>
  </default>
  <worldbody>
    <body name="object">
      <freejoint/>
      <geom class="cup" rgba="0.91 0.47 0.18 0.6"/>
      <geom class="lining" size="0.03 0.03 0.0125" pos="0 0 -0.0575"/>
      <replicate count="8" euler="0 0 0.7853982">
        <geom class="lining"/>
      </replicate>
    </body>
    <body name="target">
      <freejoint/>
      <geom class="cup" condim="3" rgba="0.12 0.62 0.38 0.6"/>
      <geom class="lining" size="0.03 0.03 0.0125" pos="0 0 -0.0575"/>
      <replicate count="8" euler="0 0 0.7853982">
        <geom class="lining"/>
      </replicate>
    </body>
    <body name="bead">
      <freejoint/>
      <geom size="0.005" mass="0.002" contype="4" conaffinity="0" solref="0.017 1" solimp="0.99 0.995 0.001" rgba="0.12 0.16 0.22 1"/>
    </body>
  </worldbody>
  <sensor>
    <contact name="cups" body1="object" body2="target" data="found"/>
    <contact name="arm" subtree1="base" body2="target" data="found"/>
  </sensor>
</mujoco>
